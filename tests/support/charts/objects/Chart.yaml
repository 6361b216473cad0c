apiVersion: v2
name: objects
description: The second stage of the backup story. It renders the strategies, if it finds a named bucket.
version: 0.1.0
