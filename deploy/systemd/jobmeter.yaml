# Every flag of `jobmeter serve --help` is a key here. `systemctl reload jobmeter` reads this again.

listen: 127.0.0.1:1337

# To listen beyond this machine, set a token:
# listen: 0.0.0.0:1337
# token-file: /etc/jobmeter/token

retention-age: 90d
retention-size: 10GB
