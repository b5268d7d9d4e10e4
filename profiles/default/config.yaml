# Sets no option. Snakemake loads a --configfile before it reads the Snakefile, and one that contains itself or nests
# its aliases would crash or hang it there. This profile is the only place that comes earlier.
__use_yte__: true
__definitions__:
  - |
    from importlib import import_module, util
    if util.find_spec("everylabel"):
        import_module("everylabel.study.structure").check_command_line()
