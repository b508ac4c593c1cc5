"""Figures of one model, without their uncertainty."""
