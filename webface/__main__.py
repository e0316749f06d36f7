from webface.cli.main import main

main()
