from pepewatchd.main import main

main(prog_name="pepewatchd")
