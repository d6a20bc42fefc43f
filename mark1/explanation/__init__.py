"""Why a machine reads a slide as it does, what separates two classes, and how two machines differ."""
