"""Evidence: the FAISS index of each disease and the stored evidence tensors."""
