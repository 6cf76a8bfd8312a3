# A GPU head for the learner and CPU workers for the actors. It needs boto3 and AWS credentials, and
# costs money until `ray down cluster/aws.yaml`. Copy your runs off the head before that.
#
# First make two IAM instance profiles, each with a role of the same name:
#   rlsys-worker  reads, writes, lists and deletes in the bucket that you give to --storage.
#   rlsys-head    does the same, and starts the workers: it needs AmazonEC2FullAccess, iam:PassRole
#                 on the role rlsys-worker, and ssm:GetParameters on the image below.
# Left to itself, the launcher gives workers no profile, and the head one that cannot pass a role on.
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
    # A trial on the GPU needs a CPU beside it. The other four of the eight are left to the driver.
    resources: {CPU: 4, GPU: 1}
    node_config:
      InstanceType: g5.2xlarge
      # Amazon's current Ubuntu with Docker and NVIDIA's driver, in any region. The launcher's
      # default image is Ubuntu 18.04 for CUDA 11, and torch needs a driver for CUDA 13.
      ImageId: &image resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
      IamInstanceProfile: {Name: rlsys-head}
      BlockDeviceMappings: [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 200}}]
  actors:
    # They start when a command asks for more than the head has, as with `--actors 16`.
    min_workers: 0
    max_workers: 2
    resources: {}
    node_config:
      InstanceType: c6a.2xlarge
      ImageId: *image
      IamInstanceProfile: {Name: rlsys-worker}
      BlockDeviceMappings: [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 140}}]

# Not ~/rlsys, which would hide the package from commands that start in the home folder.
file_mounts:
  ~/rlsys-source: .
rsync_exclude: ["**/.git", "**/.venv", "**/runs", "**/__pycache__", "**/.*_cache"]

# If this key were missing, the launcher would add commands of its own.
setup_commands: []
# The autoscaler runs on the head, and calls AWS through boto3.
head_setup_commands:
  - pip install boto3 torch==2.13.0 --editable ~/rlsys-source
worker_setup_commands:
  - pip install --no-deps torch==2.13.0+cpu --index-url https://download.pytorch.org/whl/cpu
  - pip install --editable ~/rlsys-source

head_start_ray_commands:
  - pgrep -x raylet || ray start --head --port=6379 --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - pgrep -x raylet || ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
