from isoweave.cli.app import main

main()
