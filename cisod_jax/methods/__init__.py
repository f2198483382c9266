"""The papers, each as a short sequence of stages."""
