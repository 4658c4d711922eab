"""MuJoCo's OpenGL renderer."""
