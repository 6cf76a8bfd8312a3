# Machines that you can reach by ssh. Replace the five names in capitals, and then, from the
# repository's root:
#   ray up cluster/own-machines.yaml
#   python cluster/submit.py cluster/own-machines.yaml qa train --out runs/first
cluster_name: rlsys

provider:
  type: local
  head_ip: HEAD_IP
  worker_ips: [WORKER_IPS]

auth:
  ssh_user: SSH_USER
  ssh_private_key: SSH_KEY

# Not ~/rlsys, which would hide the package from commands that start in the home folder.
file_mounts:
  ~/rlsys-source: .
rsync_exclude: ["**/.git", "**/.venv", "**/runs", "**/__pycache__", "**/.*_cache"]

# Each machine needs make, rsync and the same version of Python in all three parts, such as 3.11.9.
setup_commands:
  - bash ~/rlsys-source/cluster/set-up-node.sh PYTHON_VERSION

# The launcher's own commands begin with `ray stop`, which ends all of a user's Ray processes.
head_start_ray_commands:
  - pgrep -u "$USER" -x raylet || ray start --head --port=6379 --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - pgrep -u "$USER" -x raylet || ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
