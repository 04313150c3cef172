"""What should happen next. Pure functions of the record: no file, process or clock."""
