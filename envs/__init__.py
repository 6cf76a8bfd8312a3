"""The worlds. Importing this package registers their Gymnasium environments."""

import gymnasium

gymnasium.register("TableQA-v0", entry_point="rlsys.envs.tables.env:TableQAEnv")
gymnasium.register("AgendaParsing-v0", entry_point="rlsys.parser.environment:make_env")
