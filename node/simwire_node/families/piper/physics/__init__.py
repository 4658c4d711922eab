"""Running a compiled scene: the controller, the contacts, and handles on its bodies and joints."""
