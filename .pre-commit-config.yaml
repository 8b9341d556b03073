# The hooks run the tools that the dev extra installs, so activate the venv first.
exclude: ^tests/released/  # stored files never change
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix
        language: system
        types_or: [python, pyi, jupyter]
      - id: ruff-format
        name: ruff format
        entry: ruff format
        language: system
        types_or: [python, pyi, jupyter]
      - id: lint-imports
        name: import rules
        entry: lint-imports
        language: system
        types_or: [python, pyi, toml]
        pass_filenames: false
      - id: mypy
        name: mypy
        entry: mypy
        language: system
        types_or: [python, pyi, toml]
        pass_filenames: false
