driver: udp_driver.py
connection: {host: null, port: null}
