from filterd.cli.app import main

main()
