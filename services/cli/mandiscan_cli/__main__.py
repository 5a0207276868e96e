from mandiscan_cli.main import main

main(prog_name="mandiscan")
