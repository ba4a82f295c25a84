from anet.cli import main

raise SystemExit(main())
