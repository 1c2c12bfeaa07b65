from whystop.cli import main

main()
