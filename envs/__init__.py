"""The environments. Each takes a task's data, and gives states, legal actions and rewards.

Importing this package registers them with Gymnasium.
"""

import gymnasium

gymnasium.register("TableQA-v0", entry_point="rlsys.envs.tables.env:TableQAEnv")
gymnasium.register("AgendaParsing-v0", entry_point="rlsys.parser.environment:make_env")
