from leanforest.cli import main

main()
