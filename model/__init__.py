"""Segmentation, embeddings, the LSTM-MLP, CAMSE and calibration."""
