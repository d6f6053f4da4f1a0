# The frameworks that the tests train with. conda-forge's PyTorch spares gigabytes of CUDA.
channels: [conda-forge]
dependencies:
  - python=3.11
  - pip
  - pytorch-cpu=2.13
  - lightning=2.6
  - transformers=5.17
  - accelerate=1.13
  - tensorboard=2.20
  - setuptools<80
