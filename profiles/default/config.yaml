# Sets no option. Snakemake loads a --configfile before it reads the Snakefile, and one that contains itself or nests
# its aliases would crash or hang it there. This profile is the only place that comes earlier.
# The check has its own process, since importing an installed library here would shut out the checkout's.
__use_yte__: true
__definitions__:
  - |
    import subprocess, sys
    check = "import sys; sys.path[0] = 'src'; from everylabel.studies.structure import check_command_line as run; run()"
    said = subprocess.run([sys.executable, "-c", check, *sys.argv[1:]], capture_output=True, text=True).stderr
    if said.startswith("error: "):
        sys.exit(said.strip())
