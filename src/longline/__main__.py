from longline.cli import main

main()
