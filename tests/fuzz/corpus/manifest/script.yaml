suites:
  a:
    files: tests/*.py
    cwd: ${{ root }}/sub
    after: ["rm", "${{ name }}", "$${{ kept }}"]
    run: |
      # it's ${{ file }}
      x="$(case a in a) echo ${{ file }};; esac)" y=$'\'${{ name }}' z=`echo ${{ out }}`
      [[ $((1 << 2)) -gt ${#x} ]] && a[1]=${y:-${{ file }}}
      cat <<-'E'
      text
      E
