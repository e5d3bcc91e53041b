function __pepewatch_unprinted
    test -s $__pepewatch_directory/index; or return 0
    while read -l name state
        if test "$state" = new -a -s $__pepewatch_directory/$name
            contains -- $name $__pepewatch_printed; or echo $name
        end
    end <$__pepewatch_directory/index
end

function __pepewatch_print --argument-names name
    contains -- $name $__pepewatch_printed; and return 0
    test -s $__pepewatch_directory/$name
    and read -lz text <$__pepewatch_directory/$name
    and printf %s $text >/dev/tty
    and set -ga __pepewatch_printed $name
end

function __pepewatch_prompt --on-event fish_prompt --on-event fish_cancel
    test -s $__pepewatch_directory/index; or return 0
    set -g __pepewatch_busy
    while read -l name state
        test -s $__pepewatch_directory/$name; or continue
        test "$state" = shown; or __pepewatch_print $name; or continue
        true >$__pepewatch_directory/$name
    end <$__pepewatch_directory/index
    set -g __pepewatch_printed
    set -e __pepewatch_busy
    # What was signalled meanwhile.
    for name in (__pepewatch_unprinted)
        __pepewatch_print $name
    end
end

function __pepewatch_interject --on-signal URG
    set -q __pepewatch_busy; and return 0
    set -l names (__pepewatch_unprinted)
    set -q names[1]; or return 0
    # fish repaints from as far up as it believes its prompt begins, so leave it that many rows.
    set -l prompt (fish_prompt 2>/dev/null)
    set -l typed (commandline --cut-at-cursor)
    set -q prompt[1]; or set prompt ''
    set typed[1] "$prompt[-1]$typed[1]"
    set -l rows (math (count $prompt $typed) - 2)
    for line in $typed
        set -l width (string length --visible -- $line)
        set rows (math "$rows + floor($width / $COLUMNS)")
    end
    begin
        test $rows -gt 0; and printf '\e[%dA' $rows
        printf '\r\e[J'
    end >/dev/tty
    for name in $names
        __pepewatch_print $name
    end
    while test $rows -gt 0
        echo >/dev/tty
        set rows (math $rows - 1)
    end
    commandline --function repaint
end
