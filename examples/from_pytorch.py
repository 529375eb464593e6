"""Read a PyTorch model, by way of ONNX. Writes encoder.onnx, for `systola run encoder.onnx`."""

import torch

from systola import load_workload

model = torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True).eval()
torch.onnx.export(model, (torch.zeros(1, 64, 256),), "encoder.onnx")
print(load_workload("encoder.onnx").macs)
