blueprint:
  name: Phonoscope alert on a phone
  description: >-
    Sends a device's most pressing alert, and each reminder, to a phone. Its Acknowledge action
    ends only the alert that was shown, and not if that has since become worse.
  domain: automation
  homeassistant:
    min_version: 2025.10.0
  input:
    sensor:
      name: Alert kind
      description: The sensor of that name, of the Phonoscope device.
      selector:
        entity:
          filter:
            integration: mqtt
            domain: sensor
    phone:
      name: Phone
      description: It needs the Home Assistant app.
      selector:
        device:
          filter:
            integration: mobile_app
    details:
      name: Include the subject and the text
      description: They pass through Google's or Apple's push service, and may show on a locked phone.
      default: true
      selector:
        boolean:

mode: parallel
max: 25

triggers:
  - id: changed
    trigger: state
    entity_id: !input sensor
    attribute: alert
  - id: tapped
    trigger: event
    event_type: mobile_app_notification_action

variables:
  sensor: !input sensor
  details: !input details

actions:
  - choose:
      - conditions:
          - condition: trigger
            id: changed
          - "{{ trigger.to_state is not none and 'episodes' in trigger.to_state.attributes }}"
        sequence:
          - variables:
              shown: "{{ dict(trigger.to_state.attributes) }}"
              before: "{{ dict(trigger.from_state.attributes) if trigger.from_state else {} }}"
          - if: "{{ shown.alert is not none }}"
            then:
              - domain: mobile_app
                type: notify
                device_id: !input phone
                title: >-
                  {{ 'URGENT: ' if shown.urgent }}Speech alert on {{ shown.device }}
                  {{- ' for ' ~ shown.subject if details and shown.subject }}
                message: >-
                  {{ shown.kind | replace('_', ' ') | capitalize ~ '. ' ~ shown.text
                     if details else 'Check on the person.' }}
                  {{- ' Other alerts are open too.' if shown.episodes | count > 1 }}
                data:
                  tag: "phonoscope-{{ shown.episode }}"
                  # Android holds back a message of normal priority while the phone sleeps.
                  priority: high
                  ttl: 0
                  channel: "{{ 'alarm_stream' if shown.urgent else 'Phonoscope' }}"
                  push:
                    interruption-level: "{{ 'critical' if shown.urgent else 'time-sensitive' }}"
                  actions:
                    # It holds all that is needed, so it still works after a restart.
                    - action: "{{ sensor }}|{{ shown.device }}|{{ shown.alert }}|{{ shown.episode }}"
                      title: Acknowledge
          - if: "{{ before.get('episode') is not none and before.episode not in shown.episodes }}"
            then:
              - domain: mobile_app
                type: notify
                device_id: !input phone
                message: clear_notification
                data:
                  tag: "phonoscope-{{ before.episode }}"
      - conditions:
          - condition: trigger
            id: tapped
          - "{{ (trigger.event.data.get('action') | string).startswith(sensor ~ '|') }}"
        sequence:
          - variables:
              seen: "{{ trigger.event.data.action.split('|', 3) }}"
          - if: "{{ is_state(sensor, 'unavailable') }}"
            then:
              - domain: mobile_app
                type: notify
                device_id: !input phone
                message: "The alert was not acknowledged, because {{ seen[1] }} is offline."
            else:
              - action: mqtt.publish
                data:
                  topic: "phonoscope/{{ seen[1] }}/request/acknowledge"
                  qos: 1
                  payload: "{{ {'alert': seen[2], 'episode': seen[3]} | to_json }}"
