from knowgate.cli import main

main()
