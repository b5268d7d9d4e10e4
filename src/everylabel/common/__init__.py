"""What every package needs: errors, files, progress, settings and users' tables."""
