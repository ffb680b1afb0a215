# Phonoscope's settings. After a change: sudo systemctl restart phonoscope
# Every user can read this file, so keep passwords out of it.

# device_id: kitchen          # this device's name in MQTT topics; the host's name if not set

store:
  state_dir: /var/lib/phonoscope   # the only folder that the service may write to

home:
  require_enrolment: true     # the microphone stays closed until `sudo phonoscope enrol`

audio:
  # microphone: USB           # part of a name from `phonoscope devices`

mqtt:
  # broker: mqtts://broker.example.org:8883
  # password_file: mqtt-password   # beside this file; root:phonoscope, mode 640
  # ca_file: ca.pem
