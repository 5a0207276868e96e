// The layout of both letters. All words arrive as data from letter.py.
#let data = json(bytes(sys.inputs.page))

#let ink = rgb("#17212b")
#let quiet = rgb("#56626e")
#let rule = 0.5pt + rgb("#c5ccd3")
// A result that does not refer is never green: it rules nothing out.
#let tones = (refer: rgb("#b3261e"), unsure: rgb("#946200"))

#set document(title: data.title, author: data.clinic.name)
#set text(font: "Noto Sans", fill: ink, lang: "en", ligatures: false)
#set page(
  paper: data.clinic.paper,
  margin: (x: 22mm, top: 16mm, bottom: 20mm),
  footer: text(7.5pt, quiet, data.footer),
)
// A name or an identifier with no spaces may be wider than its column.
#show regex("[!-~\p{Latin}\p{Cyrillic}\p{Greek}]{24,}"): word => word.text.clusters().map(box).join(h(0pt))

#let part(it) = if "verdict" in it {
  let tone = tones.at(it.tone, default: ink)
  block(width: 100%, fill: tone.lighten(94%), stroke: (left: 3pt + tone), inset: 1em, {
    block(below: 0.9em, text(1.25em, tone, weight: "bold", it.verdict))
    for line in it.lines { par(line) }
  })
} else if "rows" in it {
  set text(0.92em)
  table(
    columns: (auto, 1fr), stroke: (_, y) => if y > 0 { (top: rule) },
    inset: (x, _) => (left: x * 1.5em, right: 0pt, y: 0.5em),
    ..it.rows.map(((name, value)) => (text(quiet, name), value)).flatten(),
  )
} else if "steps" in it {
  block(above: 1.5em, text(1.1em, weight: "bold", it.heading))
  list(spacing: 1em, ..it.steps)
} else if "request" in it {
  par(strong(it.request))
} else if "signature" in it {
  par[Yours sincerely,]
  block(above: 3em, width: 70mm, stroke: (top: rule), inset: (top: 0.5em), if it.signature == "" {
    text(0.8em, quiet)[Name and signature]
  } else { it.signature })
} else if "small_print" in it {
  block(above: 1.8em, text(0.8em, quiet, it.small_print.join(" ")))
} else {
  par(it.text)
}

#let letter(size) = {
  set text(size)
  set par(leading: 0.6em, spacing: 1.1em)
  if data.logo != none or (data.clinic.name + data.clinic.address + data.clinic.contact) != "" {
    block(stroke: (bottom: 1pt + ink), inset: (bottom: 4mm), grid(
      columns: (1fr, auto), column-gutter: 8mm,
      align(left, {
        block(below: 0.7em, text(1.4em, weight: "bold", data.clinic.name))
        text(0.9em, (data.clinic.address, data.clinic.contact).filter(line => line != "").join("\n"))
      }),
      if data.logo != none {
        let logo(..size) = image(bytes(data.logo), alt: "Logo", ..size)
        if measure(logo(height: 22mm)).width > 60mm { logo(width: 60mm) } else { logo(height: 22mm) }
      },
    ))
  }
  align(right, data.date)
  block(text(1.45em, weight: "bold", data.title))
  block(below: 1.5em, grid(
    columns: (2fr, 1.15fr, 1.15fr), column-gutter: 5mm, row-gutter: 0.55em, align: left,
    ..data.identity.map(((name, _)) => text(0.8em, quiet, name)),
    ..data.identity.map(((_, value)) => if value == "" {
      box(width: 100%, height: 1.2em, stroke: (bottom: rule))
    } else { text(weight: "semibold", value) }),
  ))
  for alert in data.alerts { block(width: 100%, stroke: 1pt + ink, inset: 0.7em, strong(alert)) }
  for it in data.parts { part(it) }
}

// One page, whatever it has to say: the type gets smaller before anything is left out.
#layout(page => {
  let size = data.size_pt * 1pt
  while size > 4pt and measure(letter(size), width: page.width).height > page.height { size *= 0.94 }
  letter(size)
})
