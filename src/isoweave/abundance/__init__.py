"""From evidence to abundances: priors, the fit, bias and uncertainty."""
