from restdx.cli import main

main()
