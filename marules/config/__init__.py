"""The option table, and the `Study` that command-line options, study files and Python keywords all build.

The table imports no numerical library, so that `marules --help` starts quickly.
"""
