"""The script that msrun runs in each process: `neko train`, reporting to the launcher if there is one."""

import os
import sys

if __name__ == "__main__":
    sys.path.pop(0)  # this folder, whose modules must not hide the user's
    from neko_cfg.backend.launch import report
    from neko_cfg.cli.main import train_main

    report("pid", os.getpid())
    try:
        train_main()
    except SystemExit as ending:
        report("status", int(ending.code or 0))
        raise
