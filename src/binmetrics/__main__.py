from binmetrics.cli import main

main()
