from marules.cli import main

main(prog_name="marules")
