# Read only where the workflow is deployed as a module, as by snakedeploy. As it stands, it runs the demo.
# Write your study here, as config/README.md describes, or name another file with --configfile.
cache: cache
