# /etc/jobmeter/jobmeter.yaml on every compute node. See docs/cluster.md.

join: ROOT:1337

# Other nodes may be given this one as their parent.
listen: ":1337"
token-file: /etc/jobmeter/tokens

# The root keeps the jobs for longer.
retention-age: 7d
retention-size: 1GB
