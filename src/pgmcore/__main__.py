from pgmcore.cli import main

raise SystemExit(main())
