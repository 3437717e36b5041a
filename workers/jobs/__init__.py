"""Jobs. Each can be interrupted at any point, and finished by running it again."""
