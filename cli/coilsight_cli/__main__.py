from coilsight_cli.main import main

main()
