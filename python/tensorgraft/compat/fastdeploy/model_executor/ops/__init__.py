"""FastDeploy has its operators once for each kind of device. Here both kinds run on the CPU."""
