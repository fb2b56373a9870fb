"""The path by which FastDeploy's scripts import its helpers for sampling."""
