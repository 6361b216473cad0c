apiVersion: v2
name: credentials
description: The first stage of the backup story. It flattens a COSI Secret, if it finds one.
version: 0.1.0
