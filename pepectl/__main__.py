from pepectl.main import main

main()
