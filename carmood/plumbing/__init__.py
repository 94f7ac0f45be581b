"""What any program needs: files, tables, clocks, progress and worker processes."""
