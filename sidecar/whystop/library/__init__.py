"""What `import whystop` offers: explain and Stream."""
