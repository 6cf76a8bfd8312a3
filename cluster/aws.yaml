# A GPU head for the learner and CPU workers for the actors. It needs boto3 and AWS credentials, and
# costs money until `ray down cluster/aws.yaml`. Copy your runs off the head before that.
cluster_name: rlsys
max_workers: 2

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  image: rayproject/ray:2.61.0-py311-cpu
  head_image: rayproject/ray:2.61.0-py311-gpu
  container_name: rlsys
  run_options: ["--ulimit nofile=65536:65536"]

head_node_type: learner
available_node_types:
  learner:
    # No CPUs are offered, so that actors go to the workers and leave these to the driver.
    resources: {CPU: 0, GPU: 1}
    node_config:
      InstanceType: g5.2xlarge
      BlockDeviceMappings: [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 200}}]
  actors:
    # Equal, because rlsys asks only for what is already there.
    min_workers: 2
    max_workers: 2
    resources: {}
    node_config:
      InstanceType: c6a.2xlarge
      BlockDeviceMappings: [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 140}}]

# Not ~/rlsys, which would hide the package from commands that start in the home folder.
file_mounts:
  ~/rlsys-source: .
rsync_exclude: ["**/.git", "**/.venv", "**/runs", "**/__pycache__", "**/.*_cache"]

setup_commands:
  - pip install --editable ~/rlsys-source

head_start_ray_commands:
  - pgrep -x raylet || ray start --head --port=6379 --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - pgrep -x raylet || ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
