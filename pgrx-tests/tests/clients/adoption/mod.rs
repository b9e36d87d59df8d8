//! Adoption under a real Django project.
