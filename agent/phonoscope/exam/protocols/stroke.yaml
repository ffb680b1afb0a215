version: 1
name: stroke
limits:
  - This exam cannot rule out a stroke. If one is suspected, get emergency care whatever it shows.
  - Its questions are observations, and no test for aphasia. It does not test the face or the arms.
  - It gives no NIHSS or Cincinnati score.
steps:
  - id: sentence
    task: reading
    instruction: After the beep, say
    text: You can't teach an old dog new tricks.
    pause_s: 2
  - id: words
    task: word
    instruction: Now say these words
    text: Mama, tip-top, fifty-fifty, thanks, huckleberry, baseball player.
    pause_s: 2
  - id: pa-ta-ka
    task: ddk
    instruction: Now say this quickly, again and again
    text: pa-ta-ka
    longest_s: 6
  - id: month
    task: free
    instruction: What month is it?
    answers: [this month]
  - id: umbrella
    task: free
    instruction: What do you hold up in the rain?
    answers: [umbrella, brolly]
  - id: scissors
    task: free
    instruction: What do you cut paper with?
    answers: [scissors]
  - id: pillow
    task: free
    instruction: In bed, what is under your head?
    answers: [pillow, cushion]
reserve:
  - id: second-sentence
    task: reading
    instruction: One more sentence. Say
    text: They heard him speak on the radio last night.
    pause_s: 2
  - id: third-sentence
    task: reading
    instruction: And now say
    text: She keeps a jar of honey in the kitchen.
    pause_s: 2
  - id: fourth-sentence
    task: reading
    instruction: This is the last one. Say
    text: The children took the bus back to the village.
    pause_s: 2
