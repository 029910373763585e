//! Volumes of awkward bodies, against closed forms.
