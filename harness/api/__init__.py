"""What stands behind the functions of `import harness`."""
