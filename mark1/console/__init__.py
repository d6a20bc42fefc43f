"""The live front panel in a browser. The page only renders frames; the simulation runs in this server.

A message from a page becomes a command (`commands`), which changes the shared `session` through `training_control`,
`teaching` or `editing`. `frames` then describes the session as JSON, and `server` sends that to every page.
"""
