typeset -ga __pepewatch_printed

# With an argument, the messages are confirmed as well as printed.
__pepewatch_show() {
    emulate -L zsh
    local name state
    [[ -s $__pepewatch_directory/index ]] || return 0
    while IFS=' ' read -r name state; do
        [[ -s $__pepewatch_directory/$name ]] || continue
        if [[ $state == new ]] && (( ! $__pepewatch_printed[(Ie)$name] )); then
            zle && zle -I
            print -r -- "$(<$__pepewatch_directory/$name)" >/dev/tty || continue
            __pepewatch_printed+=($name)
        fi
        (( $# )) && : >|$__pepewatch_directory/$name
    done <$__pepewatch_directory/index
    (( $# )) && __pepewatch_printed=()
    return 0
} 2>/dev/null

__pepewatch_prompt() { __pepewatch_show confirm }

TRAPURG() { __pepewatch_show }

(( ${precmd_functions[(Ie)__pepewatch_prompt]:-0} )) || precmd_functions+=(__pepewatch_prompt)
